const { equal } = require("node:assert");
const { test } = require("node:test");

test("a tack turns the bow by a right angle", () => equal((315 + 90) % 360, 45));
