import { execFileSync } from 'node:child_process';
import { type Browser, type BrowserContextOptions, chromium } from 'playwright-core';
import { expect, onTestFinished } from 'vitest';

const OFFLINE = [
  '--disable-background-networking',
  '--disable-component-update',
  '--disable-sync',
  '--no-pings',
  '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1',
];

export function launchChromium(): Promise<Browser> {
  const executablePath = execFileSync('which', ['chromium'], { encoding: 'utf8' }).trim();
  return chromium.launch({ executablePath, args: OFFLINE });
}

/** The test fails on any error or dialog in the page, and on any request to another origin. */
export async function openConsole(browser: Browser, origin: string, options: BrowserContextOptions = {}) {
  const context = await browser.newContext({ viewport: { width: 1440, height: 860 }, ...options });
  const page = await context.newPage();
  const complaints: string[] = [];
  const expected: RegExp[] = [];
  page.setDefaultTimeout(40_000);
  // Chromium reports a violation of the content security policy as a console error.
  page.on('console', (message) => message.type() === 'error' && complaints.push(message.text()));
  page.on('pageerror', (error) => complaints.push(String(error.stack)));
  page.on('dialog', (dialog) => complaints.push(`dialog: ${dialog.message()}`));
  page.on('request', (request) => new URL(request.url()).origin !== origin && complaints.push(request.url()));
  onTestFinished(async () => {
    await context.close();
    expect(complaints.filter((text) => !expected.some((pattern) => pattern.test(text)))).toEqual([]);
  });
  return {
    page,
    /** For a failure that the test causes. */
    allow: (pattern: RegExp) => expected.push(pattern),
    visit: (place: string) => page.goto(`${origin}/console#/${place}`),
    sees: (text: string | RegExp) => page.getByText(text).filter({ visible: true }).first().waitFor(),
    press: (name: string) => page.getByRole('button', { name, exact: true }).press('Enter'),
    rows: async () => (await page.locator('tbody tr').allInnerTexts()).map((row) => row.split('\t')),
  };
}
