// A comm to smlab/magics/sidebar.py in one kernel at a time.

const LOADED = `"smlab" in getattr(get_ipython().kernel.comm_manager, "targets", ())`;

export class Line {
  /** `onReport` gets the kernel's `{board}`, or null when there is no smlab to talk to. */
  constructor(onReport) {
    this.onReport = onReport;
  }

  /** Talk to this kernel, if smlab is loaded there; or with none, to nobody. */
  async connect(kernel) {
    if (kernel === this.kernel && this.comm && !this.comm.isDisposed) return;
    this.hangUp();
    this.kernel = kernel;
    const attempt = (this.attempt = {});
    if (!kernel || !(await hasSmlab(kernel)) || this.attempt !== attempt) return;
    const comm = (this.comm = kernel.createComm("smlab"));
    comm.onMsg = ({ content }) => this.comm === comm && this.onReport(content.data);
    comm.onClose = () => this.comm === comm && this.hangUp();
    comm.open();
  }

  hangUp() {
    const { comm, kernel } = this;
    this.comm = null;
    if (comm && !comm.isDisposed && !kernel.isDisposed) comm.close();
    this.onReport(null);
  }

  send(action, value) {
    this.comm?.send({ action, value });
  }
}

async function hasSmlab(kernel) {
  try {
    if ((await kernel.info).language_info.name !== "python") return false;
    const { content } = await kernel.requestExecute({ code: "", silent: true, user_expressions: { loaded: LOADED } })
      .done;
    return content.user_expressions?.loaded?.data?.["text/plain"] === "True";
  } catch {
    return false; // the kernel went away meanwhile
  }
}
