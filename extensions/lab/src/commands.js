// The launcher's commands: a notebook that is ready to run, and the tutorials.
import { launcherIcon } from "./icon.js";

const FOLDER = "smlab-notebooks";
const TOUR = "01-tour.ipynb";
const KERNEL = "python3";
const CELLS = [
  "%load_ext smlab\n%board lab --seed 1",
  `%%agent worker -n 3
async def run(self):
    while True:
        await self.sleep(self.rng.expovariate(0.5))
        self.emit("news", "item", payload=self.name, decay=smlab.exponential_decay(half_life=3))
        self.send(f"worker-{(self.index + 1) % 3}")`,
  "%advance 20\n%dashboard",
];

async function newNotebook(app, cwd) {
  const panel = await app.commands.execute("notebook:create-new", { cwd, kernelName: KERNEL });
  await panel.context.ready;
  const { sharedModel } = panel.model;
  sharedModel.insertCells(
    0,
    CELLS.map((source) => ({ cell_type: "code", source, metadata: { trusted: true } })),
  );
  panel.content.activeCellIndex = 0;
  return panel;
}

/** The tutorials are in the Python package, so a kernel copies them. It overwrites nothing. */
async function copyTutorials({ sessions }, folder) {
  const path = `${folder}-${Date.now()}`; // a session's kernel starts in the folder that holds its path
  const session = await sessions.startNew({ path, name: "smlab tutorials", type: "console", kernel: { name: KERNEL } });
  try {
    const code = `import pathlib, smlab.cli; smlab.cli.copy_notebooks(pathlib.Path("${FOLDER}"))`;
    const { content } = await session.kernel.requestExecute({ code, store_history: false }).done;
    if (content.status !== "ok") throw new Error(`The tutorials could not be copied: ${content.evalue}`);
  } finally {
    await session.shutdown();
  }
}

async function openTutorials(app, cwd) {
  const { contents } = app.serviceManager;
  const within = (folder, name) => contents.resolvePath(folder, name);
  const { content: files } = await contents.get(cwd);
  const folder = files.some(({ name }) => name === TOUR) ? cwd : within(cwd, FOLDER);
  if (folder !== cwd) await copyTutorials(app.serviceManager, folder);
  await app.commands.execute("filebrowser:go-to-path", { path: `/${folder}` });
  return app.commands.execute("docmanager:open", { path: within(folder, TOUR) });
}

/** Add the commands, and give their ids. */
export function addCommands(app) {
  const commands = [
    ["smlab:new-notebook", "smlab notebook", "Start a notebook with a board, some agents and a dashboard", newNotebook],
    ["smlab:tutorials", "smlab tutorials", "Open your own copy of smlab's tutorials", openTutorials],
  ];
  for (const [id, label, caption, run] of commands) {
    app.commands.addCommand(id, { label, caption, icon: launcherIcon, execute: ({ cwd }) => run(app, cwd ?? "") });
  }
  return commands.map(([id]) => id);
}
