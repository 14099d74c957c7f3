import { height } from "./dune.ts";

Deno.test("a tenth of its width", () => {
  if (height(50) !== 5) throw new Error("another height");
});
