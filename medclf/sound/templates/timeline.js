const sound = document.querySelector("audio");
const tracks = document.getElementById("tracks");
const scroller = tracks.parentElement;
const cursor = document.getElementById("cursor");
const seconds = Number(tracks.dataset.seconds);
let stopAt = Infinity;

function show(time) {
  const x = (time / seconds) * tracks.clientWidth;
  cursor.style.left = `${x}px`;
  if (x < scroller.scrollLeft || x > scroller.scrollLeft + scroller.clientWidth) {
    scroller.scrollLeft = x - scroller.clientWidth / 4;
  }
}

function play(start, end) {
  stopAt = end;
  sound.currentTime = start;
  show(start);
  sound.play().catch(() => {}); // a later click may interrupt it
}

function stopIfDone() {
  if (sound.currentTime >= stopAt) {
    stopAt = Infinity;
    sound.pause();
  }
}

function follow() {
  stopIfDone();
  show(sound.currentTime);
  if (!sound.paused) requestAnimationFrame(follow);
}

sound.addEventListener("play", follow);
sound.addEventListener("timeupdate", stopIfDone); // a hidden tab draws no frames
sound.addEventListener("seeked", () => show(sound.currentTime));

document.addEventListener("click", (event) => {
  const stretch = event.target.closest("[data-start]");
  const axis = event.target.closest("#tracks, #overview");
  if (stretch) {
    play(Number(stretch.dataset.start), Number(stretch.dataset.end));
  } else if (axis) {
    const box = axis.getBoundingClientRect();
    play(((event.clientX - box.left) / box.width) * seconds, Infinity);
  }
});
