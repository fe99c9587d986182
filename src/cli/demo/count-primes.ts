/** Plain CPU work, which would hold up every other call if it ran on the event loop. */
export function countPrimes({ below }: { below: number }): number {
  let primes = 0;
  for (let number = 2; number < below; number++) {
    let divisor = 2;
    while (divisor * divisor <= number && number % divisor !== 0) divisor++;
    if (divisor * divisor > number) primes++;
  }
  return primes;
}
