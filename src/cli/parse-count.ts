import { InvalidArgumentError } from 'commander';

/** For a commander option, which puts its name and the value in front of the rule. */
export function parseCount(text: string): number {
  if (/^[1-9]\d{0,8}$/.test(text.trim())) return Number(text);
  throw new InvalidArgumentError('It must be a whole number from 1.');
}
