// The pages of a PDF tunebook. pdf.py gives each tune's text, and an SVG picture for each line of its music.
#let tunes = json(bytes(sys.inputs.tunes))
#let fewest-for-contents = 12

#set document(date: none) // so that the same tunes give the same file
#set page(paper: "a4", margin: (x: 16mm, top: 16mm, bottom: 20mm), numbering: "1")
#set text(font: sys.inputs.font, size: 10pt)
#show heading: set text(size: 15pt, weight: "regular")

#let stacked(texts) = texts.join(linebreak())

#let sheet(tune) = {
  set block(spacing: 2mm)
  block(sticky: true, width: 100%, below: 1mm, {
    align(center, heading(tune.title) + stacked(tune.subtitles))
    set text(size: 9pt, style: "italic")
    grid(columns: (1fr, 4fr), align: (left + bottom, right + bottom), tune.kind, stacked(tune.credits))
  })
  for line in tune.lines {
    block(spacing: 0pt, image(bytes(line), format: "svg", width: 100%))
  }
  if tune.verses != () { block(above: 3mm, inset: (left: 10mm), stacked(tune.verses)) }
  if tune.notes != () { block(above: 3mm, text(size: 8pt, stacked(tune.notes))) }
}

#if tunes.len() >= fewest-for-contents {
  columns(2, outline(title: "Contents"))
  pagebreak()
}

// A tune is split only if it is longer than a page.
#for tune in tunes {
  let music = sheet(tune)
  block(below: 8mm, layout(area => block(
    breakable: measure(music, width: area.width).height > area.height,
    music,
  )))
}
