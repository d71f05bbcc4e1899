# No registry need answer: Debian's PostgreSQL and Caddy stand in for the official images.
services:
  database:
    image: localhost/bashpar-databases:test
    command: [start-postgres]
    environment: {PASSWORD: "${DATABASE_PASSWORD}", ADDRESS: 0.0.0.0, PORT: "5432"}
  proxy:
    image: localhost/bashpar-proxy:test
