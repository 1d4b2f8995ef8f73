apiVersion: v1
kind: Service
metadata:
  {{- include "tokenweir.metadata" (list . "controller") | nindent 2 }}
spec:
  selector:
    {{- include "tokenweir.selector" (list . "controller") | nindent 4 }}
  ports:
    # Running sidecars know this number, so it does not follow controller.port.
    - { name: https, port: 10250, targetPort: https }
    - { name: admin, port: 7421, targetPort: admin }
