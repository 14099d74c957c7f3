import { expect, test } from "bun:test";
import { colour } from "./buoy";

test("port is red", () => expect(colour(true)).toBe("red"));
