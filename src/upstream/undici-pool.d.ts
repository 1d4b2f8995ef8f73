// The pool alone. The package's entry point also loads fetch, caches and mocks, which cost memory.
declare module 'undici/lib/dispatcher/pool' {
  export { Pool as default } from 'undici';
}
