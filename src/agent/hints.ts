// Changing these words changes the figures in docs/local-models.md.

/** Follows the instructions of an agent with `parallelHints`. */
export const PARALLEL_INSTRUCTIONS =
  'Make all independent tool calls in one response: they run in parallel. Prefer several ' +
  'specific calls, one for each item, to one complex call.';

/** Follows the description of a tool that is safe to fan out. */
export const PARALLEL_TOOL = 'For several items, call it once for each, in one response.';
