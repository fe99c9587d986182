const NOT_FOUND = new Set(['ERR_MODULE_NOT_FOUND', 'MODULE_NOT_FOUND']);

/**
 * Runs `load`. If that fails for want of a package, the error gives the install command.
 *
 * @example
 * const mcp = await importOptional(() => import('../mcp/index.ts'), {
 *   feature: '--mcp',
 *   packages: ['@modelcontextprotocol/client'],
 * });
 */
export async function importOptional<Module>(
  load: () => Promise<Module>,
  { feature, packages }: { feature: string; packages: readonly string[] },
): Promise<Module> {
  try {
    return await load();
  } catch (cause) {
    const { code = '', message } = cause as NodeJS.ErrnoException;
    const missing = NOT_FOUND.has(code) && packages.find((name) => message.includes(`'${name}`));
    if (!missing) throw cause;
    throw new Error(
      `${feature} needs the package ${missing}. Run: npm install ${packages.join(' ')}`,
      { cause },
    );
  }
}
