import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { dataDir } from './needs.ts';

/** For each parameter, the values that count as right. `''` means that it may be left out. */
type Accepted = Record<string, unknown[]>;

export interface BfclCall {
  name: string;
  arguments: Record<string, unknown>;
}

export interface BfclCase {
  id: string;
  prompt: string;
  /** Each is ready for `tool({ ...definition, execute })`. */
  tools: { name: string; description: string; input: Record<string, unknown> }[];
  /** One right answer: the first accepted value of each parameter. */
  calls: BfclCall[];
  accepted: { name: string; arguments: Accepted }[];
}

const TYPES: Record<string, string> = { dict: 'object', float: 'number', tuple: 'array' };

const isObject = (value: unknown): value is Record<string, any> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

const mapValues = (object: Record<string, any>, map: (value: any) => unknown) =>
  Object.fromEntries(Object.entries(object).map(([name, value]) => [name, map(value)]));

const readLines = (file: string): any[] =>
  readFileSync(join(dataDir, 'bfcl', file), 'utf8')
    .split('\n')
    .filter((line) => line.trim())
    .map((line) => JSON.parse(line));

/** The 400 cases of the Berkeley Function Calling Leaderboard that have several calls. */
export function bfclCases(): BfclCase[] {
  return ['BFCL_v4_parallel.json', 'BFCL_v4_parallel_multiple.json'].flatMap((file) => {
    const answers = readLines(join('possible_answer', file));
    const truths = new Map<string, Record<string, Accepted>[]>(
      answers.map(({ id, ground_truth }) => [id, ground_truth]),
    );
    return readLines(file).map(({ id, question, function: functions }) => {
      const accepted = truths
        .get(id)!
        .flatMap((call) => Object.entries(call))
        .map(([name, values]) => ({ name, arguments: values }));
      return {
        id,
        prompt: question[0].map(({ content }: any) => content).join('\n\n'),
        tools: functions.map(({ name, description, parameters }: any) => ({
          name,
          description,
          input: toJsonSchema(parameters),
        })),
        calls: accepted.map((call) => ({ name: call.name, arguments: firstOf(call.arguments) })),
        accepted,
      };
    });
  });
}

/** Changes the Python type names, and nothing else. */
function toJsonSchema({ type, properties, items, ...rest }: any): Record<string, unknown> {
  return {
    ...(type && type !== 'any' && { type: TYPES[type] ?? type }),
    ...rest,
    ...(properties && { properties: mapValues(properties, toJsonSchema) }),
    ...(items && { items: toJsonSchema(items) }),
  };
}

function firstOf(accepted: Accepted): Record<string, unknown> {
  const pick = (value: unknown): unknown =>
    Array.isArray(value) ? value.map(pick) : isObject(value) ? firstOf(value) : value;
  return Object.fromEntries(
    Object.entries(accepted)
      .map(([name, values]) => [name, pick([values].flat()[0])])
      .filter(([, value]) => value !== ''),
  );
}

/** Whether the calls are the expected ones, in any order. Text must match exactly. */
export function isRightAnswer(calls: BfclCall[], accepted: BfclCase['accepted']): boolean {
  const [call, ...others] = calls;
  if (!call || calls.length !== accepted.length) return calls.length === accepted.length;
  return accepted.some(
    ({ name, arguments: values }, index) =>
      name === call.name &&
      fits(call.arguments, values) &&
      isRightAnswer(others, accepted.toSpliced(index, 1)),
  );
}

function fits(given: unknown, wanted: unknown): boolean {
  if (Array.isArray(wanted) && Array.isArray(given)) {
    return given.length === wanted.length && given.every((item, at) => fits(item, wanted[at]));
  }
  if (!isObject(wanted) || !isObject(given)) return isDeepStrictEqual(given, wanted);
  return Object.keys({ ...given, ...wanted }).every((name) =>
    [wanted[name] ?? []].flat().some((value) => fits(name in given ? given[name] : '', value)),
  );
}
