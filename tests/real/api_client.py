"""A client of `/v1` that holds every response to the served OpenAPI document."""

import re
from contextlib import contextmanager

import httpx
from jsonschema import Draft202012Validator
from serving import listening

PROBLEM = "urn:weaver:problem:"
VERSION = "weaver-contract-version"


class Api:
    def __init__(self, http, document, bearer):
        self.http, self.document, self.bearer = http, document, bearer

    def using(self, bearer):
        return Api(self.http, self.document, bearer)

    def send(self, method, path, headers=(), **options):
        sent = {"authorization": f"Bearer {self.bearer}"} if self.bearer else {}
        response = self.http.request(method, "/v1" + path, headers=sent | dict(headers), **options)
        assert response.headers[VERSION] == self.document["info"]["x-weaver-contract-version"]
        schema = {"$ref": "#/components/schemas/Problem"}
        if response.is_success:
            documented = self.operation(method, response.url.path)["responses"]
            schema = documented[str(response.status_code)]["content"]["application/json"]["schema"]
        else:
            assert response.headers["content-type"] == "application/problem+json"
            assert response.json()["status"] == response.status_code
            assert response.json()["detail"] and response.json()["next"]
        components = {"components": self.document["components"]}
        Draft202012Validator(schema | components).validate(response.json())
        return response

    def operation(self, method, path):
        return next(
            operation
            for verb, template, operation in self.operations()
            if verb == method and re.fullmatch(re.sub(r"\{\w+\}", "[^/]+", "/v1" + template), path)
        )

    def operations(self):
        for path, methods in self.document["paths"].items():
            for method, operation in methods.items():
                yield method.upper(), path.removeprefix("/v1"), operation

    def get(self, path, **params):
        return succeeded(self.send("GET", path, params=params))

    def post(self, path, **body):
        return succeeded(self.send("POST", path, json=body))

    def refused(self, kind, path, method="POST", **body):
        """The problem, which must be of this kind."""
        response = self.send(method, path, json=body or None)
        assert kind_of(response) == kind, response.text
        return response.json()


def succeeded(response):
    assert response.is_success, response.text
    return response.json()


def kind_of(response):
    return response.json().get("type", "").removeprefix(PROBLEM)


def admin_token(world, *more):
    issue = ["token", "issue", "--principal", "boss", "--admin", *more]
    return world.run_on_terminal(*issue).stdout.strip()


@contextmanager
def serving_api(world, **process):
    """An administrator's client of a new `weaver serve --http`."""
    bearer = admin_token(world)
    with listening(world, **process) as url:
        options = {"base_url": url.removesuffix("/mcp"), "timeout": 120, "trust_env": False}
        with httpx.Client(**options) as http:
            yield Api(http, http.get("/v1/openapi.json").json(), bearer)


def agent(admin, principal="ada", scope=("*",), **more):
    return admin.using(admin.post("/tokens", principal=principal, scope=scope, **more)["bearer"])
