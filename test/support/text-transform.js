// Gives Jest what the bundler's text loader gives the build.
module.exports = {
  process: (text) => ({ code: `module.exports = ${JSON.stringify(text)};` }),
};
