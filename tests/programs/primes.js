// Counts primes for a second and a half, long enough for V8 to compile it several times.
function isPrime(number) {
  for (let divisor = 2; divisor * divisor <= number; divisor++) {
    if (number % divisor === 0) return false;
  }
  return true;
}

function countPrimes(limit) {
  let count = 0;
  for (let number = 2; number < limit; number++) count += isPrime(number);
  return count;
}

let total = 0;
while (process.cpuUsage().user < 1500000) total += countPrimes(200000);
console.log(total > 0);
