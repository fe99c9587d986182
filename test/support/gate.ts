/** A promise that the test settles, so that order never depends on a sleep. */
export function gate<T = void>() {
  let open!: (value: T) => void;
  let fail!: (error: unknown) => void;
  const opened = new Promise<T>((resolve, reject) => {
    open = resolve;
    fail = reject;
  });
  return { opened, open, fail };
}

const { setImmediate } = globalThis;

/** Lets every pending promise callback run, under real or fake timers. */
export const flush = () => new Promise<void>((resolve) => setImmediate(resolve));
