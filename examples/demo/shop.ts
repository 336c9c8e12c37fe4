// An imaginary shop, whose till now and then writes an order wrongly or late.

const NAMES = ['Ada', 'Bo', 'Chen', 'Dara', 'Eli', 'Femi', 'Gita', 'Hugo', 'Ines', 'Jun', 'Kai', 'Lena'];
const COUNTRIES = ['DE', 'JP', 'US', 'DE', 'US', 'US', 'BR', 'JP', 'US', 'DE', 'US', 'BR'];
const [BAD_EVERY, LATE_EVERY] = [1500, 2300];

let lastId = 0;

export function customers(): string {
  return NAMES.map((name, index) => `${JSON.stringify({ id: index + 1, name, country: COUNTRIES[index] })}\n`).join('');
}

function order(nowMs: number): string {
  const id = ++lastId;
  const line = JSON.stringify({
    id,
    customer_id: 1 + Math.floor(Math.random() * NAMES.length),
    amount: id % BAD_EVERY === 0 ? '12,50 EUR' : (5 + 395 * Math.random() ** 4).toFixed(2),
    placed_at: new Date(id % LATE_EVERY === 0 ? nowMs - 60_000 : nowMs).toISOString(),
  });
  return `${id % (3 * BAD_EVERY) === 100 ? line.slice(0, 30) : line}\n`;
}

/** What a quarter of a second brings. Trade comes in waves. */
export function orders(nowMs: number): string {
  const length = Math.round(14 + 7 * Math.sin(nowMs / 9000) + 4 * Math.random());
  return Array.from({ length }, () => order(nowMs)).join('');
}
