/** Remembers the result for as long as its input lives, such as the wire form of a tool list. */
export function cached<From extends object, To>(convert: (from: From) => To): (from: From) => To {
  const results = new WeakMap<From, To>();
  return (from) => {
    if (!results.has(from)) results.set(from, convert(from));
    return results.get(from) as To;
  };
}
