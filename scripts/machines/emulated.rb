# The user's own Vagrantfile for the trial, which Vagrant loads before the project's.
# It swaps KVM for emulation, and libvirt's bridge for QEMU's user-mode network with SSH on loopback.
require "vagrant-libvirt/driver"

work = ENV.fetch("TRIAL_FOLDER")
port = Integer(ENV.fetch("TRIAL_SSH_PORT"))

# The plug-in knows no user-mode network, and would wait for a lease from libvirt.
VagrantPlugins::ProviderLibvirt::Driver.prepend(Module.new { def get_ipaddress(*) = "127.0.0.1" })

emulate = proc do |machine|
  machine.uri = "qemu:///session"
  machine.system_uri = "test:///default" # only asked for its networks
  machine.driver = "qemu"
  machine.cpu_mode = "custom"
  machine.cpu_model = "Nehalem" # the oldest that NumPy runs on
  machine.graphics_type = "none"
  machine.video_type = "none"
  machine.serial type: "file", source: { path: "#{work}/console.log" }

  machine.kernel = "#{work}/vmlinuz"
  machine.initrd = "#{work}/initrd.img"
  machine.cmd_line = ENV.fetch("TRIAL_KERNEL_OPTIONS")

  # It does without its own network only if it expects a guest agent.
  machine.mgmt_attach = false
  machine.qemu_use_agent = true
  machine.channel type: "pty", target_name: "org.qemu.guest_agent.0", target_type: "virtio"
  ["-netdev", "user,id=user,ipv6=off,hostfwd=tcp:127.0.0.1:#{port}-:22",
   "-device", "virtio-net-pci,netdev=user,addr=0x10"].each { |value| machine.qemuargs value: value }
end

Vagrant.configure("2") do |config|
  config.ssh.guest_port = port
  config.vm.boot_timeout = 1800
  # An override is merged last. Merged first, the serial port and the channel would not survive.
  config.vm.provider("libvirt") { |_, override| override.vm.provider("libvirt", &emulate) }
end
