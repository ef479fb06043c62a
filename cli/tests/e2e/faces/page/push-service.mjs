// A push service, as RFC 8030, 8291 and 8292 describe one, together with the browser's keys.

import assert from "node:assert/strict";
import { createDecipheriv, createECDH, createPublicKey, hkdfSync, randomBytes, verify } from "node:crypto";
import { on, once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:https";
import { buffer } from "node:stream/consumers";

const bytes = (text) => Buffer.from(text, "base64url");

function decrypt(body, browser, auth) {
  const [salt, sender, record] = [body.subarray(0, 16), body.subarray(21, 21 + body[20]), body.subarray(21 + body[20])];
  const info = Buffer.concat([Buffer.from("WebPush: info\0"), browser.getPublicKey(), sender]);
  const material = Buffer.from(hkdfSync("sha256", browser.computeSecret(sender), auth, info, 32));
  const derive = (name, length) =>
    Buffer.from(hkdfSync("sha256", material, salt, `Content-Encoding: ${name}\0`, length));
  const cipher = createDecipheriv("aes-128-gcm", derive("aes128gcm", 16), derive("nonce", 12));
  cipher.setAuthTag(record.subarray(-16));
  const padded = Buffer.concat([cipher.update(record.subarray(0, -16)), cipher.final()]);
  return padded.subarray(0, padded.lastIndexOf(2)).toString();
}

// The example of RFC 8291, section 5.
const example = createECDH("prime256v1");
example.setPrivateKey(bytes("q1dXpw3UpT5VOmu_cf_v6ih07Aems3njxI-JWgLcM94"));
const exampleBody =
  "DGv6ra1nlYgDCS1FRnbzlwAAEABBBP4z9KsN6nGRTbVYI_c7VJSPQTBtkgcy27mlmlMoZIIgDll6e3vCYLocInmYWAmS6TlzAC8wEqKK6PBru3jl7A_yl95bQpu6cVPTpK4Mqgkf1CXztLVBSt2Ks3oZwbuwXPXLWyouBWLVWGNWQexSgSxsj_Qulcy4a-fN";
assert.equal(
  decrypt(bytes(exampleBody), example, bytes("BTBZMqHH6r4Tts7J_aSIgg")),
  "When I grow up, I want to be a watermelon",
);

function assertSignedBy(publicKey, authorization, audience) {
  const [, header, claims, signature, key] = /^vapid t=([\w-]+)\.([\w-]+)\.([\w-]+), k=([\w-]+)$/.exec(authorization);
  const [x, y] = [1, 33].map((at) =>
    bytes(key)
      .subarray(at, at + 32)
      .toString("base64url"),
  );
  const verifier = {
    key: createPublicKey({ key: { kty: "EC", crv: "P-256", x, y }, format: "jwk" }),
    dsaEncoding: "ieee-p1363",
  };
  assert(key === publicKey && verify("sha256", Buffer.from(`${header}.${claims}`), verifier, bytes(signature)));
  const { aud, exp, sub } = JSON.parse(bytes(claims));
  const hours = (exp - Date.now() / 1000) / 3600;
  assert(aud === audience && hours > 0 && hours < 24 && sub.startsWith("https://"));
}

export async function startPushService() {
  const server = createServer({ key: readFileSync("../tls.key"), cert: readFileSync("../tls.crt") });
  const requests = on(server, "request");
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  const origin = `https://127.0.0.1:${server.address().port}`;
  const [browser, auth] = [createECDH("prime256v1"), randomBytes(16)];
  const keys = { p256dh: browser.generateKeys("base64url"), auth: auth.toString("base64url") };
  return {
    subscription: { endpoint: `${origin}/inbox`, keys },
    /** Answers the next message with `status`, and gives its text. */
    async next(publicKey, status = 201) {
      const [request, response] = (await requests.next()).value;
      const body = await buffer(request);
      response.writeHead(status, { connection: "close" }).end();
      assert(request.headers["content-encoding"] === "aes128gcm" && request.headers.ttl > 0 && body.length <= 4096);
      assertSignedBy(publicKey, request.headers.authorization, origin);
      return decrypt(body, browser, auth);
    },
  };
}
