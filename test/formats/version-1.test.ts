// The files of this folder stand for what users have stored. Never write them again.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { fileStore } from 'volley/node';
import { scratch } from '../node/scratch.ts';
import { expectValid, told } from '../support/agents.ts';
import { statuses } from '../support/stage.ts';
import { shop } from './shop.ts';

const read = (name: string) => readFileSync(new URL(name, import.meta.url), 'utf8');
const lines = read('journal-v1.jsonl').trimEnd().split('\n');

function storeOf(kept: string[]) {
  const dir = scratch();
  writeFileSync(join(dir, 'journal-v1.jsonl'), `${kept.join('\n')}\n`);
  return { store: fileStore(dir), conversation: 'journal-v1' };
}

test('a finished journal opens whole, and runs nothing', async () => {
  const { agent, ran } = shop();
  const result = await agent.resume(storeOf(lines));
  expect([result.agent.name, result.text, ran]).toEqual(['closer', 'Refunded.', []]);
  expect(result.messages).toHaveLength(8);
  expect(told(result.messages)).toMatchObject({
    plan: { result: { a: { result: { did: expect.any(String) } } } },
    sub: { result: 'Booked.' },
    money: { result: { did: 'money', note: 'né 🙂' } },
  });
});

test('a journal that ends inside a call resumes without repeating it', async () => {
  const start = lines.findIndex((line) => /"type":"start".*"id":"money"/.test(line));
  const { agent, ran } = shop();
  const result = await agent.resume(storeOf(lines.slice(0, start + 1)));
  expect(ran).toEqual(['last']);
  expect(statuses(result.calls)).toMatchObject({ first: 'ok', money: 'interrupted', last: 'ok' });
  expectValid(result.messages);
});

test('a paused state resumes', async () => {
  const { agent, ran } = shop();
  const state = JSON.parse(read('state-v1.json'));
  const result = await agent.resume(state, { decisions: { money: true } });
  expect([result.text, ran]).toEqual(['Refunded.', ['money', 'last']]);
  expectValid(result.messages);
});
