# The smallest Service that Weir serves. Try it with `weir demo examples/web.yaml`.
apiVersion: v1
kind: Service
metadata:
  name: web
spec:
  type: LoadBalancer
  loadBalancerClass: weir/load-balancer
  selector: { app: web }
  ports: [{ port: 80 }]
