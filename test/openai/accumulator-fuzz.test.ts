import fc from 'fast-check';
import { expect, test } from 'vitest';
import { ModelError } from 'volley';
import { accumulate, type Piece } from './helpers.ts';

const RUNS = { seed: 4, numRuns: 3000 };

const text = fc.string({ unit: fc.constantFrom(...'{}"\\:,[ xé'.split(''), '😀'), maxLength: 6 });
const value = fc.oneof(text, fc.nat(2), fc.record({ x: fc.record({ x: text }) }));
const call = fc.record({
  name: fc.constantFrom('a', 'b'),
  json: fc
    .dictionary(fc.constantFrom('x', 'y'), value, { maxKeys: 2 })
    .map((args) => JSON.stringify(args)),
  sizes: fc.array(fc.integer({ min: 1, max: 12 }), { maxLength: 4 }),
});

/** The ways in which a server may label the same calls. */
const server = fc.record({
  calls: fc.array(call, { minLength: 1, maxLength: 4 }),
  index: fc.constantFrom('right', 'from one', 'zero', 'none', 'first piece only'),
  id: fc.constantFrom('first piece', 'every piece', 'then empty', 'none'),
  repeatsName: fc.boolean(),
  bareHeader: fc.boolean(),
});
type Server = typeof server extends fc.Arbitrary<infer Value> ? Value : never;

function piecesOf({ calls, index, id, repeatsName, bareHeader }: Server): Piece[][] {
  return calls.map(({ name, json, sizes }, n) => {
    let end = 0;
    const fragments = [...sizes, Infinity].map((size) => json.slice(end, (end += size)));
    return [...(bareHeader ? [''] : []), ...fragments.filter(Boolean)].map((fragment, at) => ({
      index: { right: n, 'from one': n + 1, zero: 0, 'first piece only': at ? undefined : n }[
        index as string
      ],
      id: {
        'first piece': at ? undefined : `c${n}`,
        'every piece': `c${n}`,
        'then empty': at ? '' : `c${n}`,
      }[id as string],
      name: at === 0 || repeatsName ? name : undefined,
      json: fragment,
    }));
  });
}

const truthOf = ({ calls }: Server) => calls.map(({ name, json }) => `${name} ${json}`);
const shown = (calls: { name: string; arguments: string }[]) =>
  calls.map(({ name, arguments: json }) => `${name} ${json}`);

function isJson(json: string) {
  try {
    return JSON.parse(json || '{}') !== undefined;
  } catch {
    return false;
  }
}

test('calls in sequence are read exactly, however they are labelled and cut up', () => {
  fc.assert(
    fc.property(server, (given) => {
      const { calls, announced, events } = accumulate(piecesOf(given).flat());
      expect(shown(calls)).toEqual(truthOf(given));
      expect(announced).toEqual(calls);
      const streamed = calls.map(() => '');
      for (const event of events)
        if (event.type === 'call-delta') streamed[event.index] += event.delta;
      expect(streamed).toEqual(given.calls.map(({ json }) => json));
    }),
    RUNS,
  );
});

test('a stream that is cut anywhere announces only whole calls', () => {
  fc.assert(
    fc.property(server, fc.nat(), (given, cut) => {
      const pieces = piecesOf(given).flat();
      const { finish, announced } = accumulate(pieces.slice(0, cut % pieces.length), {
        finish: 'length',
      });
      expect(finish).toBe('length');
      expect(shown(announced)).toEqual(truthOf(given).slice(0, announced.length));
    }),
    RUNS,
  );
});

test('interleaved calls that lose labels give the right calls or an error, never a wrong call', () => {
  const mutations = fc.array(fc.record({ from: fc.nat(3), lose: fc.nat(7) }), { size: 'medium' });
  const outcomes = { right: 0, error: 0 };
  fc.assert(
    fc.property(server, mutations, (given, steps) => {
      // Interleaving that no label records cannot be told from calls in sequence.
      fc.pre(given.index === 'right' || given.index === 'from one' || given.id === 'every piece');
      const queues = piecesOf(given);
      const pieces: Piece[] = [];
      let begun = 0;
      for (const { from, lose } of steps) {
        const n = Math.min(from, begun, queues.length - 1);
        const next = queues[n]!.shift();
        if (!next) continue;
        const bare = n < begun && lose === 0;
        pieces.push(bare ? { json: next.json } : next);
        if (lose === 1) pieces.push({ index: next.index, json: '' });
        begun = Math.max(begun, n + 1);
      }
      let calls;
      try {
        ({ calls } = accumulate([...pieces, ...queues.flat()]));
      } catch (error) {
        expect(error).toBeInstanceOf(ModelError);
        outcomes.error++;
        return;
      }
      expect(shown(calls)).toEqual(truthOf(given));
      outcomes.right++;
    }),
    RUNS,
  );
  expect(Math.min(outcomes.right, outcomes.error)).toBeGreaterThan(100);
});

test('a piece that is garbled spoils its own call and no other', () => {
  fc.assert(
    fc.property(server, fc.nat(), fc.constantFrom('}', '"', '{', '\\', ']x'), (given, at, junk) => {
      const pieces = piecesOf({ ...given, index: 'right', id: 'first piece', repeatsName: false });
      const n = at % pieces.length;
      pieces[n]!.at(-1)!.json += junk;
      const { calls } = accumulate(pieces.flat());
      expect(shown(calls.filter((read) => isJson(read.arguments)))).toEqual(
        truthOf(given).toSpliced(n, 1),
      );
    }),
    RUNS,
  );
});
