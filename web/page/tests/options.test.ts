import assert from "node:assert/strict";
import { test } from "node:test";
import { launchOf, NO_OPTIONS } from "../src/start/options";

test("variables are read as they are pasted", () => {
  const env = '\ufeff# Keys\r\nA=1=2\r\n\r\n  export B="a b"\r\nC=\'it\'\nD=\nE="open\n';
  assert.deepEqual(launchOf({ ...NO_OPTIONS, env }).env, { A: "1=2", B: "a b", C: "it", D: "", E: '"open' });
  for (const line of ["A", "=1", "A B=secret"])
    assert.throws(() => launchOf({ ...NO_OPTIONS, env: line }), { message: /^(?!.*secret).*sets no variable/ });
});

test("a memory limit has its unit, as in the command line", () => {
  const read = (memory: string) => launchOf({ ...NO_OPTIONS, memory }).memory_mib;
  assert.deepEqual([" ", "500M", "1.5g", " 4 GiB "].map(read), [undefined, 500, 1536, 4096]);
  for (const size of ["4096", "0M", "-1G", "1.2.3G", "G", "1e99G"]) assert.throws(() => read(size), { code: "usage" });
});
