// The form of `addFallback` (modules.js) that runs on Node's loader thread, where resolving is async.

let fallbackURL = "";

/** @param {string} url */
export function initialize(url) {
  fallbackURL = url;
}

/**
 * @param {string} specifier
 * @param {object} context
 * @param {(specifier: string, context: object) => Promise<unknown>} next
 */
export function resolve(specifier, context, next) {
  return next(specifier, context).catch((error) => {
    if (error?.code !== "ERR_MODULE_NOT_FOUND" || /^[./#]|^\w+:/.test(specifier)) throw error;
    return next(specifier, { ...context, parentURL: fallbackURL }).catch((second) => {
      throw /^Cannot find package/.test(second?.message) ? error : second;
    });
  });
}
