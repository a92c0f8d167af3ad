apiVersion: v2
name: fairshare
description: A fair-share scheduler for the pods that name it
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.29.0-0"
