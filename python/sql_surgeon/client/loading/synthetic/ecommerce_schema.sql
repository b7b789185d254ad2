CREATE TABLE customers (
    customer_id integer PRIMARY KEY,
    first_name text NOT NULL,
    last_name text NOT NULL,
    email text NOT NULL UNIQUE,
    phone text,
    country text NOT NULL,
    signup_date date NOT NULL,
    referred_by integer REFERENCES customers
);
COMMENT ON COLUMN customers.country IS 'The English name, such as Germany or United States.';

CREATE TABLE categories (
    category_id integer PRIMARY KEY,
    name text NOT NULL UNIQUE,
    parent_id integer REFERENCES categories
);

CREATE TABLE products (
    product_id integer PRIMARY KEY,
    category_id integer NOT NULL REFERENCES categories,
    name text NOT NULL UNIQUE,
    price numeric(8, 2) NOT NULL,
    stock integer NOT NULL,
    discontinued boolean NOT NULL
);
COMMENT ON COLUMN products.price IS 'Today''s list price.';

CREATE TABLE orders (
    order_id integer PRIMARY KEY,
    customer_id integer NOT NULL REFERENCES customers,
    order_date date NOT NULL,
    shipped_date date,
    status text NOT NULL
);
COMMENT ON COLUMN orders.status IS 'pending, shipped, delivered or cancelled.';

CREATE TABLE order_items (
    order_id integer REFERENCES orders,
    product_id integer REFERENCES products,
    quantity integer NOT NULL,
    unit_price numeric(8, 2) NOT NULL,
    PRIMARY KEY (order_id, product_id)
);
COMMENT ON TABLE order_items IS 'The value of an item, and the revenue from it, is quantity * unit_price.';

CREATE TABLE payments (
    payment_id integer PRIMARY KEY,
    order_id integer NOT NULL REFERENCES orders,
    paid_on date NOT NULL,
    method text NOT NULL,
    amount numeric(10, 2) NOT NULL
);
COMMENT ON COLUMN payments.method IS 'card, paypal, transfer or voucher.';

CREATE TABLE reviews (
    review_id integer PRIMARY KEY,
    product_id integer NOT NULL REFERENCES products,
    customer_id integer NOT NULL REFERENCES customers,
    rating integer NOT NULL CHECK (rating BETWEEN 1 AND 5),
    body text,
    review_date date NOT NULL
);
