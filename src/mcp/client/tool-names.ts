import { createHash } from 'node:crypto';

const LONGEST_NAME = 64;

/** Gives each tool a name that providers accept, that no other has, and that it keeps. */
export class ToolNames {
  /** Which tool has each name, even after it has gone: a late call must not reach another. */
  readonly #owners = new Map<string, string>();

  of({ server, prefix, tool }: { server: string; prefix: string; tool: string }): string {
    const owner = JSON.stringify([server, tool]);
    let name = (prefix + tool).replace(/[^\w-]/g, '_').replace(/^(?![a-z_])/i, '_');
    if (name.length > LONGEST_NAME || (this.#owners.get(name) ?? owner) !== owner) {
      const hash = createHash('sha256').update(owner).digest('hex').slice(0, 8);
      name = `${name.slice(0, LONGEST_NAME - hash.length - 1)}_${hash}`;
    }
    this.#owners.set(name, owner);
    return name;
  }
}
