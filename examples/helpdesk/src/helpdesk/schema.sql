CREATE TABLE IF NOT EXISTS users (
    id TEXT PRIMARY KEY,
    admin INTEGER NOT NULL,
    history TEXT  -- The conversation as the model remembers it.
);
CREATE TABLE IF NOT EXISTS orders (
    id INTEGER PRIMARY KEY,
    customer TEXT NOT NULL REFERENCES users,
    item TEXT NOT NULL,
    cents INTEGER NOT NULL,
    status TEXT NOT NULL
);
CREATE TABLE IF NOT EXISTS refunds (
    order_id INTEGER PRIMARY KEY REFERENCES orders,  -- So no order is paid back twice.
    cents INTEGER NOT NULL,
    call_key TEXT NOT NULL
);
CREATE TABLE IF NOT EXISTS messages (
    id TEXT PRIMARY KEY,  -- Also the id of its run in the journal.
    user TEXT NOT NULL REFERENCES users,
    text TEXT NOT NULL,
    answer TEXT NOT NULL DEFAULT '',
    status TEXT NOT NULL DEFAULT 'open'
);
CREATE TABLE IF NOT EXISTS costs (
    user TEXT NOT NULL REFERENCES users,
    message TEXT NOT NULL REFERENCES messages,
    day TEXT NOT NULL,
    dollars REAL NOT NULL
);

INSERT OR IGNORE INTO users (id, admin) VALUES ('customer-1', 0), ('customer-2', 0), ('manager', 1);
INSERT OR IGNORE INTO orders VALUES
    (1, 'customer-1', 'mug', 1200, 'delivered'),
    (2, 'customer-1', 'espresso machine', 34900, 'delivered'),
    (3, 'customer-1', 'kettle', 4500, 'packed'),
    (4, 'customer-2', 'grinder', 8900, 'shipped');
