-- The shop's own tables, for SQLite and Postgres. Conversations and costs are in kotto's journal.
CREATE TABLE IF NOT EXISTS orders (
    id INTEGER PRIMARY KEY,
    customer TEXT NOT NULL,
    item TEXT NOT NULL,
    cents INTEGER NOT NULL,
    status TEXT NOT NULL
);
CREATE TABLE IF NOT EXISTS refunds (
    order_id INTEGER PRIMARY KEY REFERENCES orders,  -- So no order is paid back twice.
    cents INTEGER NOT NULL,
    call_key TEXT NOT NULL
);
INSERT INTO orders VALUES
    (1, 'customer-1', 'mug', 1200, 'delivered'),
    (2, 'customer-1', 'espresso machine', 34900, 'delivered'),
    (3, 'customer-1', 'kettle', 4500, 'packed'),
    (4, 'customer-2', 'grinder', 8900, 'shipped')
ON CONFLICT DO NOTHING
