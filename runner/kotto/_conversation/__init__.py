"""The plain data of a conversation: messages, histories, requests and replies."""
