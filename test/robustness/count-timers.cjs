// Loaded into a proxy under test. On SIGUSR2 it logs how many of its timers are still set.
const timers = new Set();
for (const name of ['setTimeout', 'setInterval']) {
  const set = globalThis[name];
  globalThis[name] = (...args) => {
    const timer = set(...args);
    timers.add(new WeakRef(timer));
    return timer;
  };
}

process.on('SIGUSR2', () => {
  const isSet = (ref) => ref.deref()?.['_destroyed'] === false;
  // Only this sees the timers of `timers/promises`, and it sees none that is unreferenced.
  const referenced = process.getActiveResourcesInfo().filter((kind) => kind === 'Timeout');
  const all = [...timers].filter(isSet).length;
  console.log(JSON.stringify({ timers: { all, referenced: referenced.length } }));
});
