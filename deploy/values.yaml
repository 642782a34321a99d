# The default is never pulled: import the image's archive on every node, or name your own copy.
image: volume-mover:dev
# The host directories that hold volumes. `mover-ctl doctor` names any that is missing.
roots:
  - /opt/local-path-provisioner
# Lets the agents reach CSI and NFS volumes, through the pods directory below kubeletDir.
csi: false
# Has block volumes lent to the agents, by pods that the controller starts beside them.
block: false
kubeletDir: /var/lib/kubelet
# Gives the agents CAP_SYS_ADMIN, to copy trusted.* attributes.
trustedXattrs: false
# Gives the agents CAP_SYS_ADMIN and CAP_DAC_READ_SEARCH, so that a final pass reads only what was written.
trackWrites: false
# Lets the controller run the commands that pods ask for before a cutover.
hooks: false
# What the agents run as where SELinux is enforced.
selinuxType: spc_t
# Has `kubectl drain` take the data of the nodes that are labelled mover.storage/on-drain=move along.
onDrain: false
# Keeps the Machines of those nodes until their data has left.
clusterAPI: false
# The Secret in mover-system with a kubeconfig for the cluster that has the Machines, if that is another.
managementKubeconfigSecret: ""
