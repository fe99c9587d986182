import { atMost, type Benchmark, fixed, ms } from './harness/table.ts';
import { adk, nonStreaming, peers, promiseAll, volley } from './race/entrants.ts';
import { freshRace } from './race/fresh-race.ts';
import { copies } from './race/script.ts';
import { Standings } from './race/standings.ts';

const LIMIT_MS = 12_000;

export default (async () => {
  const outcomes = await freshRace({
    entrants: [volley, nonStreaming, promiseAll, ...peers],
    tools: ['act'],
    scripts: [{ firstTokenMs: 0, turns: [copies(10_000, { name: 'act', size: 0 })] }],
    conversations: 1,
    repeats: 5,
    budgetMs: () => 20_000,
    limitMs: LIMIT_MS,
  });
  const time = new Standings(outcomes);
  const cpu = new Standings(outcomes, ({ cpuMs }) => cpuMs);
  // If every streaming peer was stopped, the limit is the least that the best could have taken.
  const against = (best: number) => time.of(volley) / Math.min(best, LIMIT_MS);
  return [
    {
      title: '10,000 calls in one response',
      note: "The calls are instant. The time includes the model's work to write the response and read the results. Medians.",
      head: ['Runtime', 'Time', 'CPU', 'Samples'],
      rows: time.ranked.map((e) => {
        const samples = outcomes.get(e)!.length;
        return samples === 0
          ? [e.name, `stopped at ${fixed(LIMIT_MS / 1000)} s`, '', '']
          : [e.name, ms(time.of(e)), ms(cpu.of(e)), samples];
      }),
      targets: time
        .bestPeer((e) => e !== adk)
        .map((e) =>
          atMost('10,000 calls, against the best streaming peer', against(time.of(e)), 0.15),
        ),
    },
  ];
}) satisfies Benchmark;
