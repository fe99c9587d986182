/** Follows the instructions of an agent with `parallelHints`. */
export const PARALLEL_INSTRUCTIONS =
  'When a task needs several tool calls that do not depend on each other, make them all in one ' +
  'response: they run in parallel. Prefer several specific calls to one complex call.';

/** Follows the description of a tool that is safe to fan out. */
export const PARALLEL_TOOL = 'Can be called several times in one response.';
