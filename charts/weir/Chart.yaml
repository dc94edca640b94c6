apiVersion: v2
name: weir
description: Cloud load balancers for Kubernetes Services on Azure and AWS, inside the cloud's limits
type: application
version: 0.2.0
appVersion: 0.2.0
