// smlab in JupyterLab: two launcher entries, and a side panel that follows the active notebook's board.
import { ILayoutRestorer } from "@jupyterlab/application";
import { ILauncher } from "@jupyterlab/launcher";
import { INotebookTracker } from "@jupyterlab/notebook";
import { addCommands } from "./commands.js";
import { BoardPanel } from "./panel.js";

export default {
  id: "smlab-lab:plugin",
  description: "smlab's launcher entries and side panel.",
  autoStart: true,
  requires: [INotebookTracker],
  optional: [ILauncher, ILayoutRestorer],
  activate(app, notebooks, launcher, restorer) {
    addCommands(app).forEach((command, rank) => launcher?.add({ command, category: "Notebook", rank: 10 + rank }));
    const panel = new BoardPanel(notebooks);
    app.shell.add(panel, "left", { rank: 450 });
    restorer?.add(panel, panel.id);
  },
};
