version: 1
root: backend
python: "3.12"
sources: [src]
install:
  extras: [test]
  groups: []
  requirements: [requirements/test.txt]
  packages: [pytest-asyncio]
  commands: [python scripts/compile_messages.py]
test: {runner: pytest, args: [-m, not slow], env: {MODE: test}}
carry: [local_settings.py]
env: {SECRET_KEY: for-tests}
stores: [postgresql, redis]
prepare: [alembic upgrade head]
participants:
  web: {app: "shop.web:create_app"}
  worker: {command: rq worker, ready: Listening}
openapi: docs/openapi.yaml
login:
  - {request: POST /login, form: {user: tester}}
journeys:
  order:
    - visit: /
    - fill: {Cups: "4"}
    - {click: Order, see: "Total: 12"}
