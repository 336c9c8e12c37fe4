// Nexmark's auction site: of every 50 events one is a person, three are auctions and 46 are bids.
import type { Log, ProducerRecord } from '../../core/index.ts';
import { seededRandom } from '../../test/support/seeded.ts';

export const TOPICS: readonly string[] = ['person', 'auction', 'bid'];
export const PARTITIONS: number = 4;

const EVENTS_PER_MS = 10;
const STATES = ['AZ', 'CA', 'ID', 'OR', 'WA', 'WY'];
const CITIES = ['Phoenix', 'Los Angeles', 'San Francisco', 'Boise', 'Portland', 'Bend', 'Seattle', 'Cheyenne'];
const CHANNELS = ['search', 'social', 'mail', 'direct'];
const ACTIVE_PEOPLE = 1000;
const OPEN_AUCTIONS = 100;
const EVENTS_PER_CALL = 5000;
/** Recent enough for any retention, and on a window's boundary. */
const START_MS = (Math.floor(Date.now() / 3_600_000) - 1) * 3_600_000;

/** An event refers only to people and auctions of an earlier millisecond, so every join has one right answer. */
function* eventsOf(count: number): Generator<ProducerRecord> {
  const { below } = seededRandom(1);
  const pick = (choices: readonly string[]): string | undefined => choices[below(choices.length)];
  const text = (length: number): string => String.fromCharCode(...Array.from({ length }, () => 97 + below(26)));
  const words = Array.from({ length: 4096 }, () => text(12));
  const phrase = (length: number): string => (length === 1 ? `${pick(words)}` : `${pick(words)} ${phrase(length - 1)}`);
  // Half of all choices fall on a hot one.
  const recent = (made: number, span: number): number =>
    below(2) ? made - (made % 100) : Math.max(made - below(span), 0);
  const price = (): number => Math.round(100 * 10 ** (below(6000) / 1000));
  const record = (topic: string, key: number, date_time: number, value: Record<string, unknown>): ProducerRecord => {
    value.date_time = date_time;
    value.extra = phrase(2);
    return { topic, key: String(key), timestampMs: date_time, value: JSON.stringify(value) };
  };
  for (let number = 0; number < count; number++) {
    const [round, place] = [Math.floor(number / 50), number % 50];
    const date_time = START_MS + Math.floor(number / EVENTS_PER_MS);
    if (place === 0) {
      const [name, email, credit_card] = [phrase(2), `${pick(words)}@example.com`, String(below(1e9))];
      yield record('person', round, date_time, { name, email, credit_card, city: pick(CITIES), state: pick(STATES) });
    } else if (place >= 10 && place < 13) {
      const [initial_bid, expires] = [price(), date_time + 1 + below(400)];
      const terms = { initial_bid, reserve: initial_bid + price(), expires, seller: recent(round, ACTIVE_PEOPLE) };
      yield record('auction', round * 3 + place - 10, date_time, {
        item_name: phrase(1),
        description: phrase(6),
        ...terms,
        category: 10 + below(5),
      });
    } else if (round > 0) {
      const url = `https://example.com/${pick(words)}`;
      const bid = { bidder: recent(round - 1, ACTIVE_PEOPLE), price: price(), channel: pick(CHANNELS), url };
      yield record('bid', recent(round * 3 - 1, OPEN_AUCTIONS), date_time, bid);
    }
  }
}

/** A person's and an auction's key is its id, and a bid's that of its auction. */
export async function writeEvents(log: Log, count: number): Promise<void> {
  await log.admin.createTopics(TOPICS.map((topic) => ({ topic, partitions: PARTITIONS })));
  const producer = log.producer();
  const batch: ProducerRecord[] = [];
  for (const event of eventsOf(count))
    if (batch.push(event) === EVENTS_PER_CALL) await producer.sendBatch(batch.splice(0));
  await producer.sendBatch(batch);
  await producer.close();
}
