"""The journal: runs and chats that outlast their process, in SQLite or Postgres.

From the bottom up: `stores` runs SQL; `locks`, `chains`, `rows` and `purging` work on rows of text;
`logs`, `transcripts` and `requests` turn that text into events and messages; the rest is the API.
"""
