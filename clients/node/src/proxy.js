// Reaches a server by the proxy that HTTPS_PROXY or HTTP_PROXY names, unless NO_PROXY lists it.
"use strict";

const http = require("node:http");
const { isIP } = require("node:net");
const { SandboxError } = require("./errors.js");

const CONNECT_MS = 30_000;

/**
 * @param {string} name
 * @param {NodeJS.ProcessEnv} env
 */
const variable = (name, env) => env[name.toLowerCase()] || env[name] || "";

/** @param {URL} url */
const hostOf = (url) => url.hostname.replace(/^\[|\]$/g, "");

/** @param {URL} url */
const portOf = (url) => url.port || (url.protocol === "https:" ? "443" : "80");

/**
 * This machine is never reached by a proxy. A name in NO_PROXY covers those under it.
 * @param {URL} url
 * @param {NodeJS.ProcessEnv} env
 */
function isDirect(url, env) {
  const host = hostOf(url);
  if (host === "localhost" || host === "::1" || (isIP(host) && host.startsWith("127."))) return true;
  const forms = [host, url.hostname, `${url.hostname}:${portOf(url)}`];
  return variable("NO_PROXY", env)
    .toLowerCase()
    .split(/[\s,]+/)
    .map((entry) => entry.replace(/^\*?\./, ""))
    .some((entry) => entry === "*" || (entry && forms.some((form) => `.${form}`.endsWith(`.${entry}`))));
}

/**
 * @param {URL} url
 * @param {NodeJS.ProcessEnv} env
 */
function proxyFor(url, env) {
  const name = url.protocol === "https:" ? "HTTPS_PROXY" : "HTTP_PROXY";
  const text = variable(name, env);
  if (!text || isDirect(url, env)) return undefined;
  const whole = text.includes("://") ? text : `http://${text}`;
  if (URL.canParse(whole) && new URL(whole).protocol === "http:") return new URL(whole);
  // The value is not quoted, since it may hold a password.
  throw new SandboxError(`${name} must be like http://host:port.`, { reason: "bad_option" });
}

/**
 * @param {URL} proxy
 * @param {URL} url
 * @returns {Promise<import("node:net").Socket>} a connection to the url's host
 */
function tunnel(proxy, url) {
  const path = `${url.hostname}:${portOf(url)}`;
  /** @type {Record<string, string>} */
  const headers = { host: path };
  if (proxy.username) {
    const login = require("node:querystring").unescape(`${proxy.username}:${proxy.password}`);
    headers["Proxy-Authorization"] = `Basic ${Buffer.from(login).toString("base64")}`;
  }
  return new Promise((resolve, reject) => {
    const options = { host: hostOf(proxy), port: portOf(proxy), method: "CONNECT", path, headers };
    const request = http.request({ ...options, agent: false, timeout: CONNECT_MS });
    request.on("timeout", () => request.destroy(new Error("no connection in 30 s")));
    request.on("error", (error) => reject(new Error(`the proxy ${proxy.host} failed: ${error.message}`)));
    request.on("connect", ({ statusCode, statusMessage }, socket) => {
      if (statusCode === 200) return resolve(socket.setTimeout(0));
      socket.destroy();
      reject(new Error(`the proxy ${proxy.host} answered ${statusCode} ${statusMessage}`));
    });
    request.end();
  });
}

/**
 * Returns what makes the connections to a server. TLS is loaded only for one that needs it.
 * @param {import("./http.js").Server} server
 * @param {http.AgentOptions} [options]
 */
function newAgent(server, options) {
  const url = new URL(server.url);
  const isSecure = url.protocol === "https:";
  const agent = new (isSecure ? require("node:https") : http).Agent(options);
  const proxy = proxyFor(url, process.env);
  if (!proxy) return agent;
  /**
   * @param {import("node:tls").ConnectionOptions} connection
   * @param {(error: unknown, socket?: import("node:net").Socket) => void} done
   */
  const createConnection = (connection, done) =>
    void tunnel(proxy, url)
      .then((socket) => (isSecure ? require("node:tls").connect({ ...connection, socket }) : socket))
      .then((socket) => done(null, socket), done);
  return Object.assign(agent, { createConnection });
}

module.exports = { newAgent, proxyFor };
