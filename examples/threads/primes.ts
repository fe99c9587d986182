// Plain functions. A worker thread imports this module, so it does nothing when it loads.

export function isPrime(number: number): boolean {
  for (let divisor = 2; divisor * divisor <= number; divisor++) {
    if (number % divisor === 0) return false;
  }
  return number > 1;
}

export function countPrimes({ below }: { below: number }): number {
  let count = 0;
  for (let number = 2; number < below; number++) if (isPrime(number)) count++;
  return count;
}
