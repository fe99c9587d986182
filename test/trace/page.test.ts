import type { Browser, Page } from 'playwright-core';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { runCalls, tool } from 'volley';
import { Trace } from 'volley/trace';
import { lacksChromium, launch } from './browser.ts';
import { agentOf, call, simulate, timed } from './simulate.ts';

describe.skipIf(lacksChromium())('the page', () => {
  let browser: Browser;
  let sample: Trace;
  beforeAll(async () => {
    const tools = [timed('search'), timed('write', { writes: 'db' })];
    const calls = [call('search', 900), call('write', 100), call('write', 200, { note: 'needle' })];
    sample = (await simulate(agentOf([calls, 'Done.'], { tools }))).trace;
    browser = await launch();
  });
  afterAll(() => browser.close());

  /** Fails the test on a script error, a breach of the page's policy or a request. */
  async function open(trace: Trace, alter = (html: string) => html) {
    const page = await browser.newPage({ viewport: { width: 1200, height: 700 } });
    const problems: string[] = [];
    page.on('pageerror', (error) => problems.push(error.message));
    page.on('console', (message) => problems.push(message.text()));
    page.on('request', (request) => problems.push(request.url()));
    onTestFinished(async () => {
      await page.close();
      expect(problems).toEqual([]);
    });
    await page.setContent(alter(trace.html()));
    return { page, problems };
  }
  const rows = (page: Page) => page.getByRole('treeitem');
  const selected = (page: Page) =>
    page.getByRole('treeitem', { selected: true }).getAttribute('aria-label');
  const press = async (page: Page, ...keys: string[]) => {
    for (const key of keys) await page.keyboard.press(key);
  };

  test('a click shows the details, and a wait leads to its cause', async () => {
    const { page } = await open(sample);
    await rows(page).nth(4).click();
    const details = page.getByRole('complementary', { name: 'Details' });
    expect(await details.innerText()).toMatch(/call_0_2.*Writes\s+db.*"note":"needle"/s);
    await details.getByRole('button', { name: 'waits for key db' }).click();
    expect(await details.innerText()).toMatch(/Call\s+call_0_1/);
    await page.getByRole('button', { name: 'would have started' }).click();
    expect(await selected(page)).toMatch(/^search.*on the critical path$/);
  });

  test('the keyboard alone moves, folds, opens and filters', async () => {
    const { page } = await open(sample);
    // From the filter, past the check box and the three zoom buttons.
    await press(page, '/', ...Array(5).fill('Tab'), 'n', 'n');
    expect(await selected(page)).toMatch(/^search/);
    await press(page, 'n', 'ArrowUp', 'Enter');
    expect(await page.getByRole('complementary').innerText()).toContain('needle');
    await press(page, 'Escape', 'ArrowLeft', 'ArrowLeft');
    expect(await page.getByRole('complementary').count()).toBe(0);
    expect(await rows(page).count()).toBe(1);
    await press(page, 'ArrowRight', '/', ...'NEEDLE'.split(''), 'Enter', 'End');
    expect(await page.getByRole('status').innerText()).toBe('2 of 6 rows');
    expect(await selected(page)).toMatch(/^write, 200/);
  });

  test('bars are to scale, and follow zoom and pan', async () => {
    const { page } = await open(sample);
    const row = rows(page).nth(2);
    const placeOfBar = () =>
      row.evaluate((element) => {
        const track = element.querySelector('.track')!.getBoundingClientRect();
        const bar = element.querySelector('.tool')!.getBoundingClientRect();
        return [bar.left, bar.right].map((x) => Math.round(((x - track.left) / track.width) * 100));
      });
    await expect.poll(placeOfBar, { timeout: 20_000 }).toEqual([27, 87]); // 400 to 1,300 of 1,500 ms.
    await page.getByRole('button', { name: 'Zoom in' }).click();
    expect(await placeOfBar()).toEqual([3, 100]);
    await page.mouse.move(500, 250);
    await page.mouse.down();
    await page.mouse.move(1150, 250);
    await page.mouse.up();
    expect(await placeOfBar()).toEqual([53, 100]);
    await page.getByRole('checkbox', { name: 'Critical path only' }).check();
    expect(await rows(page).count()).toBe(4);
  });

  test.each(['light', 'dark'] as const)('text has enough contrast in %s', async (colorScheme) => {
    const { page } = await open(sample);
    await page.emulateMedia({ colorScheme });
    await rows(page).nth(4).click();
    const { least, pageLight } = await page.evaluate(() => {
      const light = (color: string) =>
        color
          .match(/[\d.]+/g)!
          .slice(0, 3)
          .map(
            (value, at) => ((+value / 255 + 0.055) / 1.055) ** 2.4 * [0.2126, 0.7152, 0.0722][at]!,
          )
          .reduce((a, b) => a + b, 0.05);
      const behind = (element: Element): string => {
        const color = getComputedStyle(element).backgroundColor;
        return color.startsWith('rgba') ? behind(element.parentElement!) : color;
      };
      const ratios = [...document.querySelectorAll('body :not(script, noscript)')]
        .filter(({ firstChild }) => firstChild instanceof Text)
        .map((element) => light(getComputedStyle(element).color) / light(behind(element)));
      const least = Math.min(...ratios.map((ratio) => Math.max(ratio, 1 / ratio)));
      return { least, pageLight: light(behind(document.body)) };
    });
    expect(least).toBeGreaterThanOrEqual(4.5);
    expect(pageLight > 0.5).toBe(colorScheme === 'light');
  });

  test('markup in names, keys, arguments and outputs stays text', async () => {
    const markup = `</script><!--<script>document.title='ran'</script><img src=x onerror=alert(1)>$&\u2028`;
    const echo = tool({ name: 'echo', writes: markup, execute: () => markup });
    const calls = ['echo', 'echo', markup].map((name, at) => ({
      id: at + markup,
      name,
      arguments: { markup },
    }));
    const trace = new Trace({ title: markup });
    await runCalls([echo], calls, { onEvent: trace.record });
    const { page } = await open(trace);
    await rows(page).nth(2).click();
    expect(await page.locator('pre').last().textContent()).toBe(markup);
    await rows(page).nth(3).click();
    expect(await page.locator('h1, h2').allTextContents()).toEqual([markup, markup]);
    expect(await page.locator('img, script:not([type])').count()).toBe(0);
  });

  test('its policy would stop markup, were any to get in', async () => {
    const { page, problems } = await open(sample, (html) =>
      html.replace('<body>', '<body><script>window.ran = 1</script>'),
    );
    expect(await page.evaluate('window.ran')).toBeUndefined();
    expect(problems.splice(0).join()).toContain('Content Security Policy');
  });

  test('10,000 calls make a few dozen elements, and the last is a key away', async () => {
    const step = tool({ name: 'step', writes: 'db', execute: () => 'ok' });
    const calls = Array.from({ length: 10_000 }, (_, at) => ({ id: `c${at}`, name: 'step' }));
    const trace = new Trace();
    await runCalls([step], calls, { onEvent: trace.record, onWarning() {} });
    const { page } = await open(trace);
    await page.getByRole('tree').focus();
    await press(page, 'Home', 'End');
    expect(await selected(page)).toMatch(/^step, c9999/);
    expect(await rows(page).count()).toBeLessThan(60);
  });

  test('an empty trace says so', async () => {
    const { page } = await open(new Trace());
    expect(await page.getByRole('status').innerText()).toBe('Nothing was recorded.');
  });
});
