import { homedir } from 'node:os';
import { basename, sep } from 'node:path';

export interface Variables {
  workspace: string;
  env: Readonly<Record<string, string | undefined>>;
  inputs: Readonly<Record<string, string | undefined>>;
  /** The `default` of each of the file's `inputs`. */
  defaults: ReadonlyMap<unknown, unknown>;
}

/** Fills in the `${…}` of VS Code, Cursor and Claude. What a value brings in is not expanded. */
export const expandVariables = (text: string, variables: Variables): string =>
  text.replace(/\$\{([^${}]+)\}/g, (whole, name: string) => valueOf(name, variables) ?? whole);

function valueOf(name: string, variables: Variables): string | undefined {
  const { workspace, env, inputs, defaults } = variables;
  if (name === 'workspaceFolder' || name === 'workspaceRoot') return workspace;
  if (name === 'workspaceFolderBasename') return basename(workspace);
  if (name === 'userHome') return homedir();
  if (name === 'pathSeparator' || name === '/') return sep;

  if (name.startsWith('input:')) {
    const id = name.slice('input:'.length);
    const variable = id.replace(/\W/g, '_').toUpperCase();
    const value = inputs[id] ?? env[variable] ?? defaults.get(id);
    if (typeof value === 'string') return value;
    throw new Error(`\${${name}} has no value. Set the environment variable ${variable}.`);
  }
  if (/^(config|command|workspaceFolder):(?!-)/.test(name)) {
    throw new Error(`\${${name}} is known only inside the editor. Write its value instead.`);
  }

  const [, variable, fallback] = /^(?:env:)?([a-z_]\w*)(?::-(.*))?$/i.exec(name) ?? [];
  if (variable === undefined) return undefined;
  const value = fallback === undefined ? env[variable] : env[variable] || fallback;
  if (typeof value === 'string') return value;
  throw new Error(`the environment variable ${variable} is not set.`);
}
