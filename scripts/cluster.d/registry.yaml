version: "0.1"
http: {addr: "$REGISTRY"}
storage: {filesystem: {rootdirectory: $STATE/registry}}
auth: {htpasswd: {realm: test, path: $STATE/htpasswd}}
