nodes: [{name: n, resources: {cpu: 4, fpga: 2}}]
apps: [{name: synth, requests: [{count: 3, resources: {fpga: 1}}]}]
expect: [{app: synth, running: 2, usage: {fpga: 2}}]
