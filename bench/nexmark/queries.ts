// bench/java/Nexmark.java has the same queries for Kafka Streams. Each writes the topic `NAME`.
const BID = `CREATE STREAM bid (auction BIGINT KEY, bidder BIGINT, price BIGINT, channel STRING, url STRING,
  date_time BIGINT, extra STRING) WITH (KAFKA_TOPIC = 'bid', FORMAT = 'JSON');`;

function auctions(kind: 'STREAM' | 'TABLE'): string {
  return `CREATE ${kind} auction (id BIGINT ${kind === 'TABLE' ? 'PRIMARY ' : ''}KEY, item_name STRING, description STRING,
    initial_bid BIGINT, reserve BIGINT, expires BIGINT, seller BIGINT, category BIGINT, date_time BIGINT, extra STRING)
    WITH (KAFKA_TOPIC = 'auction', FORMAT = 'JSON');`;
}

function people(kind: 'STREAM' | 'TABLE'): string {
  return `CREATE ${kind} person (id BIGINT ${kind === 'TABLE' ? 'PRIMARY ' : ''}KEY, name STRING, email STRING,
    credit_card STRING, city STRING, state STRING, date_time BIGINT, extra STRING)
    WITH (KAFKA_TOPIC = 'person', FORMAT = 'JSON');`;
}

export interface Query {
  /** Of a table only the last row of each key is compared, since the sides merge updates differently. */
  readonly result: 'stream' | 'table';
  sql(name: string): string;
}

/** Longer than the events span: Kafka Streams would otherwise drop records whenever its partitions race. */
const GRACE = 'GRACE PERIOD 1 HOUR';

export const QUERIES: Readonly<Record<string, Query>> = {
  q0: {
    result: 'stream',
    sql: (name) => `${BID} CREATE STREAM ${name} AS SELECT auction, bidder, price, date_time, extra FROM bid;`,
  },
  q1: {
    result: 'stream',
    sql: (name) =>
      `${BID} CREATE STREAM ${name} AS SELECT auction, bidder, 0.908 * price AS price, date_time, extra FROM bid;`,
  },
  q2: {
    result: 'stream',
    sql: (name) => `${BID} CREATE STREAM ${name} AS SELECT auction, price FROM bid WHERE auction % 123 = 0;`,
  },
  q3: {
    result: 'stream',
    sql: (name) => `${auctions('STREAM')} ${people('TABLE')}
      CREATE STREAM ${name} AS SELECT a.seller, p.name, p.city, p.state, a.id AS auction
      FROM auction a JOIN person p ON a.seller = p.id WHERE a.category = 10 AND p.state IN ('OR', 'ID', 'CA');`,
  },
  q4: {
    result: 'table',
    sql: (name) => `${BID} ${auctions('TABLE')}
      CREATE TABLE ${name} AS SELECT category, SUM(price) AS total, COUNT(*) AS auctions FROM (
        SELECT b.auction, MAX(a.category) AS category, MAX(b.price) AS price FROM bid b JOIN auction a ON b.auction = a.id
        WHERE b.date_time BETWEEN a.date_time AND a.expires GROUP BY b.auction
      ) closing GROUP BY category;`,
  },
  q5: {
    result: 'table',
    sql: (name) => `${BID}
      CREATE TABLE ${name} AS SELECT start, MAX(bids * 1000000000 + auction) AS hottest FROM (
        SELECT auction, WINDOWSTART AS start, COUNT(*) AS bids FROM bid
        WINDOW HOPPING (SIZE 10 SECONDS, ADVANCE BY 2 SECONDS, ${GRACE}) GROUP BY auction
      ) counts GROUP BY start;`,
  },
  q7: {
    result: 'table',
    sql: (name) => `${BID} CREATE TABLE ${name} AS SELECT MAX(price * 1000000 + bidder) AS highest FROM bid
      WINDOW TUMBLING (SIZE 10 SECONDS, ${GRACE});`,
  },
  q8: {
    result: 'stream',
    sql: (name) => `${auctions('STREAM')} ${people('STREAM')}
      CREATE STREAM ${name} AS SELECT p.id, p.name, a.reserve FROM person p JOIN auction a WITHIN 10 SECONDS ${GRACE}
      ON p.id = a.seller WHERE p.date_time / 10000 = a.date_time / 10000;`,
  },
};
