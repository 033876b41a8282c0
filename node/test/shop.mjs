// The shop that package.test.mjs installs outside the checkout.

import express from "express";
import { Client } from "pgts";

const client = await Client.connect(JSON.parse(process.argv[2]));
const app = express();
app.get("/", (request, response) => {
  const context = { device: request.query.device };
  response.json(client.choose({ arms: ["sale", "news", "quiz"], context }));
});
app.get("/click/:id", (request, response) => response.json(client.reward(request.params.id, 1)));
app.get("/flush", (_, response) => client.flush().then(() => response.json(client.status())));
const listener = app.listen(0, "127.0.0.1", () => console.log(listener.address().port));
