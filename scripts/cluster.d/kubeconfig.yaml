apiVersion: v1
kind: Config
current-context: test
clusters: [{name: test, cluster: {server: "https://127.0.0.1:6443", certificate-authority-data: $CA}}]
users: [{name: admin, user: {client-certificate-data: $CERTIFICATE, client-key-data: $KEY}}]
contexts: [{name: test, context: {cluster: test, user: admin}}]
