import { expect, test } from 'vitest';
import { accumulate, type Piece } from './helpers.ts';

const [X, Y] = ['{"x":1}', '{"y":2}'];
/** `index id name json`, with `-` for what the server leaves out. */
function piece(text: string): Piece {
  const [index, id, name, json] = text.split(' ').map((word) => (word === '-' ? undefined : word));
  return { index: index === undefined ? undefined : Number(index), id, name, json };
}

const READINGS: [string, string[], string[]][] = [
  ['one index for all', [`0 1 a ${X}`, `0 2 b ${Y}`], [`1 a ${X}`, `2 b ${Y}`]],
  ['one index, no ids, one call twice', [`0 - a ${X}`, `0 - a ${X}`], [` a ${X}`, ` a ${X}`]],
  ['one id for all', [`0 1 a ${X}`, `1 1 a ${X}`], [`1 a ${X}`, `1 a ${X}`]],
  ['one id and one index', [`0 1 a ${X}`, '0 1 a', `0 - - ${Y}`], [`1 a ${X}`, `1 a ${Y}`]],
  ['a first index of 1', ['1 1 a', `1 - - ${X}`], [`1 a ${X}`]],
  ['a continuation with no index', [`0 1 a ${X}`, '1 2 b', `- - - ${Y}`], [`1 a ${X}`, `2 b ${Y}`]],
  ['an index for each piece', ['0 1 a {"x"', '1 - - :1', '2 - - }'], [`1 a ${X}`]],
  ['an id for each piece', ['0 1 a {"x"', '0 2 - :1', '0 3 - }'], [`1 a ${X}`]],
  ['an id that overrules the index', ['0 1 a', '1 2 b', `1 1 - ${X}`], [`1 a ${X}`, '2 b ']],
  ['interleaving', ['0 1 a', '1 2 b', `1 - - ${Y}`, `0 - - ${X}`], [`1 a ${X}`, `2 b ${Y}`]],
  ['a late id', ['0 - a {"x"', '0 1 - :1}'], [`1 a ${X}`]],
  ['a late name', [`0 1 - ${X}`, '0 - a'], [`1 a ${X}`]],
  ['a name in pieces', ['0 1 get', '0 - _time', `0 - - ${X}`], [`1 get_time ${X}`]],
  ['the name on every piece', ['0 1 a', '0 1 a {"x"', '0 1 a :1}', '0 1 a'], [`1 a ${X}`]],
  ['the whole call again', ['0 1 a {"x"', '0 - - :1}', `0 1 a ${X}`], [`1 a ${X}`]],
  ['the arguments again', [`0 1 a ${X}`, `0 - - ${X}`], [`1 a ${X}`]],
  ['all the text so far', ['0 1 a {"x', '0 - - {"x":', `0 - - ${X}`], [`1 a ${X}`]],
  ['an object nested in its like', ['0 1 a {"x":', `0 - - ${X}}`], [`1 a {"x":${X}}`]],
  ['a placeholder', ['0 1 a {}', `0 - - ${X}`], [`1 a ${X}`]],
  ['a call with no arguments', ['0 1 a', `0 2 b ${Y}`], ['1 a ', `2 b ${Y}`]],
  ['an empty piece', [`0 1 a ${X}`, '1'], [`1 a ${X}`]],
  ['text after the object', [`0 1 a ${X}`, '0 - - ,2'], [`1 a ${X},2`]],
];

test.each(READINGS)('reads %s', (_name, pieces, wanted) => {
  const { calls } = accumulate(pieces.map(piece), { names: ['a', 'b', 'get_time'] });
  expect(calls.map((call) => `${call.id} ${call.name} ${call.arguments}`)).toEqual(wanted);
});

test.each([
  ['no index while two calls are open', ['0 1 a', '1 2 b', `- - - ${X}`]],
  ['two open calls at one index', ['0 1 a', '0 2 b', `0 - - ${X}`, `0 - - ${Y}`]],
  ['a bare name twice', ['0 - a', '0 - a']],
  ['a bare name after its call', [`0 - a ${X}`, '0 - a']],
  ['a placeholder or a first call', ['0 1 a {}', `0 1 a ${X}`]],
  ['a name for arguments that were given away', ['0 1 a', `1 - - ${Y}`, '1 - b']],
])('refuses to guess at %s', (_name, pieces) => {
  expect(() => accumulate(pieces.map(piece))).toThrow(/could belong to more than one call/);
});

test('refuses a call with no name, unless the response was cut', () => {
  expect(() => accumulate([piece(`0 1 - ${X}`)])).toThrow(/a tool call with no name/);
  expect(accumulate([piece('0 1')], { finish: 'length' }).calls).toEqual([]);
});

test('takes arguments that come as an object', () => {
  expect(accumulate([{ name: 'a', json: { x: 1 } }]).calls[0]?.arguments).toBe(X);
});

test('a brace in a string closes nothing', () => {
  expect(accumulate([{ name: 'a', json: '{"x":"\\"}' }]).announced).toEqual([]);
});

test('holds a call back until those before it close', () => {
  const pieces = ['0 1 a {"x"', `1 2 b ${Y}`].map(piece);
  expect(accumulate(pieces).announced).toEqual([]);
  const { announced } = accumulate([...pieces, piece('0 - - :1}')]);
  expect(announced.map(({ id }) => id)).toEqual(['1', '2']);
});

test.each(['before', 'after'])('keeps a signature that comes alone, %s its call', (order) => {
  const extra_content = { google: { thought_signature: 'sig' } };
  const pieces = [{ extra_content }, piece(`- 1 a ${X}`)];
  const { content } = accumulate(order === 'before' ? pieces : pieces.toReversed());
  expect(content).toMatchObject([{ id: '1', name: 'a', provider: { chat: { extra_content } } }]);
});

test('reads 10,000 calls', () => {
  const pieces = Array.from({ length: 10_000 }, (_, n) => [`${n} c${n} a`, `${n} - - {"n":${n}}`]);
  const { calls, announced } = accumulate(pieces.flat().map(piece));
  expect(announced).toHaveLength(10_000);
  expect(calls.at(-1)).toEqual({ id: 'c9999', name: 'a', arguments: '{"n":9999}' });
});
