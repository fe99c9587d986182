import { expect, test } from 'vitest';
import { typeErrors } from './type-errors.ts';

test('wrapped tools keep their types, and rules know their arguments', () => {
  expect(typeErrors(new URL('types', import.meta.url))).toBe('');
});
