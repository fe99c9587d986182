import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { fileKey } from 'volley/node';
import { flush, gate } from '../support/gate.ts';
import { frameworks } from './frameworks.ts';

const lines = Array.from({ length: 20 }, (_, index) => `line ${index}\n`);
const byPath = { writes: ({ path }) => path };
// With no end to the grace time, a place that is wrongly kept hangs its test.
const patient = (rules) => ({ rules, graceMs: Infinity });
const edits = (...texts: string[]) => texts.map((text) => ['edit', { path: 'f', text }]);

function recorder(more = {}) {
  const seen: string[] = [];
  return { seen, edit: { execute: ({ text }) => (seen.push(text), 'ok'), ...more } };
}

describe.each(frameworks)('%s', (_name, play) => {
  /** The first edit of one file cannot end until three other files are being edited too. */
  async function editTwentyTimes({ wrapped }) {
    const cwd = mkdtempSync(join(tmpdir(), 'volley-'));
    onTestFinished(() => rmSync(cwd, { recursive: true }));
    const others = ['a', 'b', 'c'];
    for (const name of ['notes', ...others]) writeFileSync(join(cwd, name), '');
    const open = new Set();
    const allOpen = gate();
    const execute = async ({ path, text }) => {
      const file = resolve(cwd, path);
      const before = readFileSync(file, 'utf8');
      if (open.add(file).size === 4) allOpen.open();
      await allOpen.opened;
      await flush();
      writeFileSync(file, before + text);
      return 'edited';
    };
    const answers = await play({
      tools: { edit: { execute } },
      calls: [
        ...lines.map((text, index) => ['edit', { path: index % 2 ? './notes' : 'notes', text }]),
        ...others.map((path) => ['edit', { path, text: path }]),
      ],
      volley: wrapped && patient({ edit: { writes: ({ path }) => fileKey(path, { cwd }) } }),
    });
    expect(Object.values(answers)).toEqual(Array(23).fill('edited'));
    return readFileSync(join(cwd, 'notes'), 'utf8');
  }

  test('20 of 20 edits survive in order, while calls on other files overlap', async () => {
    expect(await editTwentyTimes({ wrapped: true })).toBe(lines.join(''));
  });

  test('without Volley, all 20 report success and one survives', async () => {
    expect(lines).toContain(await editTwentyTimes({ wrapped: false }));
  });

  /** Each call's hook ends only after that of the call behind it. */
  async function executeBackwards(volley) {
    const { seen, edit } = recorder();
    const gates = [gate(), gate(), gate()];
    const before = async (id) => {
      const index = Number(id.slice(1));
      await gates[index + 1]?.opened;
      await flush();
      gates[index].open();
    };
    await play({ tools: { edit }, calls: edits('a', 'b', 'c'), before, volley });
    return seen;
  }

  test("keeps the model's order when hooks reverse it", async () => {
    expect(await executeBackwards(undefined)).toEqual(['c', 'b', 'a']);
    expect(await executeBackwards(patient({ edit: byPath }))).toEqual(['a', 'b', 'c']);
  });

  test('a call in a slow hook holds back only those that conflict with it', async () => {
    const otherRan = gate();
    const seen = [];
    const execute = ({ text }) => (seen.push(text), otherRan.open(), 'ok');
    await play({
      tools: { edit: { execute } },
      calls: [...edits('a', 'b'), ['edit', { path: 'g', text: 'other' }]],
      before: (id) => id === 'c0' && otherRan.opened,
      volley: patient({ edit: byPath }),
    });
    expect(seen).toEqual(['other', 'a', 'b']);
  });

  test('a call that is held past the grace time loses its place, and a warning says so', async () => {
    const secondRan = gate();
    const seen = [];
    const warnings = [];
    await play({
      tools: { edit: { execute: ({ text }) => (seen.push(text), secondRan.open(), 'ok') } },
      calls: edits('a', 'b'),
      before: (id) => id === 'c0' && secondRan.opened,
      volley: { rules: { edit: byPath }, graceMs: 1, onWarning: (text) => warnings.push(text) },
    });
    expect(seen).toEqual(['b', 'a']);
    expect(warnings).toContainEqual(expect.stringMatching(/held edit \(c0\) back.*`graceMs`/));
  });

  test('an exclusive call runs alone, even among tools that have no rules', async () => {
    const seen = [];
    const execute = async ({ text }) => {
      seen.push(`+${text}`);
      await flush();
      return seen.push(`-${text}`);
    };
    await play({
      tools: { edit: { execute }, shell: { execute } },
      calls: [...edits('a'), ['shell', { path: '', text: 'sh' }], ...edits('b', 'c')],
      volley: patient({ shell: { exclusive: true } }),
    });
    expect(seen).toEqual(['+a', '-a', '+sh', '-sh', '+b', '+c', '-b', '-c']);
  });

  test.each([
    ['breaks the schema', { path: 'f', text: 7 }],
    ['is not JSON', '{"path": "f"'],
  ])('nothing waits for a call that %s', async (_why, input) => {
    const { seen, edit } = recorder();
    const calls = [['edit', input], ...edits('b')];
    const answers = await play({ tools: { edit }, calls, volley: patient({ edit: byPath }) });
    expect(seen).toEqual(['b']);
    expect(answers.c0).toMatch(/invalid|error/i);
  });

  test.each([
    ['always', true],
    ['by a policy', async (...args) => args.some((arg) => arg?.text === 'a')],
  ])('nothing waits for a call that needs approval %s', async (_how, needsApproval) => {
    const { seen, edit } = recorder();
    const answers = await play({
      tools: { edit, gated: { ...edit, needsApproval } },
      calls: [['gated', { path: 'f', text: 'a' }], ...edits('b')],
      volley: patient({ edit: byPath, gated: byPath }),
    });
    expect(seen).toEqual(['b']);
    expect(answers).toEqual({ c1: 'ok' });
  });

  test('a run inside a tool borrows its keys', async () => {
    const { seen, edit } = recorder();
    const inner = { tools: { edit }, calls: edits('inner'), volley: patient({ edit: byPath }) };
    await play({
      tools: { edit, delegate: { execute: () => play(inner) } },
      calls: [['delegate', { path: 'f', text: '' }], ...edits('after')],
      volley: patient({ edit: byPath, delegate: byPath }),
    });
    expect(seen).toEqual(['inner', 'after']);
  });
});
