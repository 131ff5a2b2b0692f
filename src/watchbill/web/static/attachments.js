// The files of the message that is being written: picked, pasted, dropped or recorded.

export function attachments(form, complain) {
  const [list, picker] = ["attached", "picker"].map((id) => document.getElementById(id));
  const files = new Map();
  let recorder;

  function add(added) {
    for (const file of added) {
      const chip = Object.assign(document.createElement("button"), { type: "button", textContent: `${file.name} ×` });
      chip.ariaLabel = `Remove ${file.name}`;
      chip.addEventListener("click", () => files.delete(chip) && chip.remove());
      files.set(list.appendChild(chip), file);
    }
    form.message.focus();
  }

  async function record() {
    const stream = await navigator.mediaDevices.getUserMedia({ audio: true });
    recorder = new MediaRecorder(stream);
    recorder.addEventListener("dataavailable", ({ data }) => {
      for (const track of stream.getTracks()) track.stop();
      add([new File([data], `recording.${data.type.match(/\/(\w+)/)[1]}`, { type: data.type })]);
      form.record.ariaPressed = false;
    });
    recorder.start();
    form.record.ariaPressed = true;
  }

  function take(event, carried) {
    if (!carried.files.length) return;
    event.preventDefault();
    add(carried.files);
  }

  form.attach.addEventListener("click", () => picker.click());
  picker.addEventListener("change", () => {
    add(picker.files);
    picker.value = "";
  });
  form.message.addEventListener("paste", (event) => take(event, event.clipboardData));
  document.addEventListener("dragover", (event) => event.preventDefault());
  document.addEventListener("drop", (event) => take(event, event.dataTransfer));
  form.record.addEventListener("click", () => {
    if (recorder?.state === "recording") recorder.stop();
    else record().catch(() => complain("The microphone cannot be used. Allow it in the browser, or attach a recording."));
  });

  return {
    files: () => [...files.values()],
    clear() {
      files.clear();
      list.replaceChildren();
    },
  };
}
