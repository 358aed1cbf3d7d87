// This file is only type-checked. It shows that a CommonJS module gets the package's types too.

import type { Archive } from "pwarc";

const pwarc: typeof import("pwarc") = require("pwarc");

const opening: Promise<Archive> = pwarc.open("a.pwarc");
opening.then((archive) => archive.entries.map((entry) => entry.id.length + entry.size));
