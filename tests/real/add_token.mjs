// A relay on loopback that adds a bearer token, which the conformance runner cannot send.
// It prints its port, and passes everything else on as it is, Host and Origin included.
import http from "node:http";

const target = new URL(process.argv[2]);
const relay = http.createServer((request, response) => {
  const headers = { ...request.headers, authorization: `Bearer ${process.env.TOKEN}` };
  const options = { host: target.hostname, port: target.port, path: request.url, method: request.method, headers };
  const onward = http.request(options, (answer) => {
    response.writeHead(answer.statusCode, answer.headers).flushHeaders();
    answer.pipe(response);
  });
  onward.on("error", () => response.destroy());
  response.on("close", () => onward.destroy());
  request.pipe(onward);
});
relay.listen(0, "127.0.0.1", () => console.log(relay.address().port));
