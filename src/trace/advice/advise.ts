import { formatMs } from '../page/format-ms.ts';
import { groupBy } from '../timeline/group-by.ts';
import { attemptsOf, beginOf, flatten, type Span, totalOf, waitsOf } from '../timeline/span.ts';
import { type Hypothesis, hypothesesFor } from './hypotheses.ts';
import { blockingTools, singleCallTurns } from './observations.ts';
import { type Change, Replay } from './replay.ts';

/** A smaller gain is lost in the noise between two runs. */
const LEAST_GAIN_MS = 50;
/** Calls that are let go together still start one by one. This is a generous cost for each. */
const START_MS = 0.2;
/** Each subject costs one replay, so only those of a kind with the most at stake are tried. */
const MOST_SUBJECTS = 5;

export interface Advice {
  kind:
    | 'read-only'
    | 'reads'
    | 'key'
    | 'exclusive'
    | 'limit'
    | 'approval'
    | 'task-runner'
    | 'retry'
    | 'blocking'
    | 'single-calls';
  /** Names are between backticks, as they were given: escape it before you display it. */
  message: string;
  /** The time that the message is about: the longest wait, the retries or the stall. */
  ms: number;
  /** The runs would have been at least this much shorter. 0 where the events cannot tell. */
  savedMs: number;
}

/** Advice, with the span that shows it best. */
export type Finding = Advice & { span: Span };

/** A change that is yet to be tried. Its `message` lacks the last words, which give the gain. */
type Candidate = Omit<Finding, 'savedMs'> & { change: Change; moved: number };

export function advise(runs: readonly Span[]): Finding[] {
  const spans = flatten(runs);
  const replay = new Replay(runs);
  const candidates = [
    ...hypothesesFor(spans).flatMap((hypothesis) => avoidableWaits(spans, hypothesis, replay)),
    ...retries(spans),
  ];
  const gains = candidates.flatMap(({ change, moved, message, ...finding }) => {
    const gain = runs.reduce((sum, run) => sum + replay.gain(run, change), 0);
    const savedMs = Math.floor(gain) - Math.floor(moved * START_MS);
    if (savedMs < LEAST_GAIN_MS) return [];
    return { ...finding, message: `${message} saves ${formatMs(savedMs)}.`, savedMs };
  });
  return [...gains, ...blockingTools(spans), ...singleCallTurns(spans)]
    .map((finding) => ({ ...finding, ms: Math.floor(finding.ms) }))
    .sort((a, b) => b.savedMs - a.savedMs || b.ms - a.ms);
}

function avoidableWaits(spans: Span[], hypothesis: Hypothesis, replay: Replay): Candidate[] {
  const waits = spans.flatMap((span) => waitsOf(span).map((phase) => ({ span, phase })));
  return groupBy(waits, ({ span, phase }) => hypothesis.subjectOf(span, phase))
    .map(([subject, group]) => ({ subject, group, ms: totalOf(group.map(({ phase }) => phase)) }))
    .sort((a, b) => b.ms - a.ms)
    .slice(0, MOST_SUBJECTS)
    .flatMap(({ subject, group }) => {
      const dropped = new Set(
        group
          .filter(({ span, phase }) => !replay.waitedForThread(span, phase))
          .map(({ phase }) => phase),
      );
      const change: Change = {
        drops: (phase) => dropped.has(phase),
        rivals: hypothesis.rivals(subject),
        lifts: hypothesis.kind === 'limit' ? subject : undefined,
      };
      const freed = [...new Set(group.map(({ span }) => span))]
        .map((span) => ({ span, ms: beginOf(span) - replay.readyAt(span, change) }))
        .filter(({ ms }) => ms >= 1)
        .sort((a, b) => b.ms - a.ms);
      const [most] = freed;
      if (!most) return [];
      const sooner = `${freed.length > 1 ? 'up to ' : ''}${formatMs(most.ms)}`;
      const message = hypothesis.explain({ subject, sooner, span: most.span });
      return { kind: hypothesis.kind, message, ...most, change, moved: freed.length };
    });
}

/** From the first attempt to the one that succeeded. */
function lostToRetries(span: Span): number {
  const last = attemptsOf(span).at(-1);
  // Under a limit, others used its slot during the pauses, and would have had to wait instead.
  const isFree = span.kind === 'model' || span.declared?.limits.length === 0;
  return last && isFree && span.status === 'ok' ? last.start - beginOf(span) : 0;
}

function retries(spans: Span[]): Candidate[] {
  const subjectOf = (span: Span): string =>
    span.kind === 'model' ? 'The model' : `\`${span.name}\``;
  return groupBy(spans, (span) => (lostToRetries(span) > 0 ? subjectOf(span) : undefined))
    .map(([subject, group]): Candidate => {
      const ms = group.reduce((sum, span) => sum + lostToRetries(span), 0);
      const message =
        `${subject} spent ${formatMs(ms)} on failed attempts and the pauses after them. ` +
        'Succeeding at once';
      const cuts = (span: Span): number => (subjectOf(span) === subject ? lostToRetries(span) : 0);
      return { kind: 'retry', message, ms, span: group[0], change: { cuts }, moved: 0 };
    })
    .sort((a, b) => b.ms - a.ms)
    .slice(0, MOST_SUBJECTS);
}
